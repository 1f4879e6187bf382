"""Azure OpenAI: OpenAI's bodies under other paths, with a deployment's name in place of the model's."""

import os
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from urllib.parse import parse_qs

from qualify.base.jsonio import Json
from qualify.wire.openai.chat import Chat
from qualify.wire.openai.chat_mock import ChatMock
from qualify.wire.openai.dialect import OpenAiDialect
from qualify.wire.openai.embeddings import Embeddings
from qualify.wire.openai.embeddings_mock import EmbeddingsMock
from qualify.wire.openai.responses import Responses
from qualify.wire.openai.responses_mock import ResponsesMock
from qualify.wire.openai.wire import OPENAI, OpenAiWire
from qualify.wire.roles import CostBounds, Dialect, FreeCall, RouteTerms, Wire
from qualify.wire.shapes import ApiRequest

# /openai, then /v1 or /deployments/NAME or neither, then the path as OpenAI has it.
_PATH = re.compile(r"/openai(?:/v1|/deployments/(?P<deployment>\w[\w.-]*))?(?P<rest>/.*)", re.ASCII)
_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_NEWER_FIELDS_SINCE = "2024-09"  # The api-version that brought max_completion_tokens and stream_options.


def _split_path(path: str) -> tuple[str | None, str]:
    """Return the deployment that a path names, if any, and the path as OpenAI has it."""
    found = _PATH.fullmatch(path)
    return (found["deployment"], found["rest"]) if found else (None, "")


class AzureWire(OpenAiWire):
    """OpenAI's wire with Azure's addresses, and with the key in an `api-key` header."""

    name = listed_as = "azure"
    traced_as = "azure.ai.openai"
    title = "Azure OpenAI"
    prefix = "/azure"
    default_url = ""
    url_variable = "AZURE_OPENAI_ENDPOINT"
    key_variables = ("AZURE_OPENAI_API_KEY",)
    secret_variables = ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_KEY")
    names_are_arbitrary = True
    forwarded_query = frozenset({"api-version"})
    # Not all of AZURE_OPENAI_*: programs keep their deployment's name and their api-version there.
    diverting_variables = (
        *(f"AZURE_OPENAI_*{word}*" for word in ("KEY", "TOKEN", "SECRET", "ENDPOINT", "BASE", "UR[LI]", "INSTANCE")),
        "AZURE_API_BASE",
    )
    forwarded_headers = frozenset({"x-ms-client-request-id"})

    def below(self, full_path: str, headers: Mapping[str, str]) -> str | None:
        """Also claim a request at OpenAI's address whose key is in Azure's header.

        Azure's JavaScript client prefers OPENAI_BASE_URL to its own variable.
        """
        if "api-key" in headers and "authorization" not in headers and (path := OPENAI.below(full_path, headers)):
            return f"/openai{path}"
        return super().below(full_path, headers)

    def listed_url(self, base_url: str) -> tuple[str, Decimal]:
        return base_url, Decimal(1)

    def is_own_host(self, host: str) -> bool:
        return not host or host.endswith(_HOSTS)  # A rehearsal has no host.

    def client_key(self, headers: Mapping[str, str], query: Mapping[str, str]) -> str:
        return headers.get("api-key", "").strip() or super().client_key(headers, query)

    def authorization(self, key: str, client_headers: Mapping[str, str]) -> dict[str, str]:
        return {"api-key": key}

    def free_call(self, method: str, path: str) -> FreeCall | None:
        return super().free_call(method, _split_path(path)[1])

    def free_reply(self, path: str, models: Sequence[str], body: Json | None = None) -> Json:
        return super().free_reply(_split_path(path)[1], models, body)

    def api_for(self, model: str, base_url: str) -> str:
        return f"azure-{super().api_for(model, base_url)}"

    def client_variables(self, origin: str, key: str) -> dict[str, str]:
        """Also set OPENAI_API_TYPE, to what the `openai` module's own client would have chosen.

        Given both vendors' keys, that client refuses to choose.
        """
        has_only_azure = os.environ.get(self.url_variable) and not os.environ.get(OPENAI.key_variables[0])
        kind = os.environ.get("OPENAI_API_TYPE") or ("azure" if has_only_azure else "openai")
        return super().client_variables(origin, key) | {"OPENAI_API_TYPE": kind}


AZURE = AzureWire()


class _DeployedDialect(Dialect):
    """An OpenAI API under Azure's paths."""

    wire: Wire = AZURE
    has_dated_path = True  # It is also served below /deployments/NAME, where a request gives an api-version.

    def serves(self, path: str) -> bool:
        deployment, rest = _split_path(path)
        return rest == _split_path(self.path)[1] and (self.has_dated_path or not deployment)

    def model(self, request: ApiRequest) -> object:
        """Return the deployment that the path names, which answers whatever the body says; or else the body's model."""
        return _split_path(request.path)[0] or request.body.get("model")

    def with_model(self, request: ApiRequest, model: str) -> ApiRequest:
        deployment, rest = _split_path(request.path)
        changed = super().with_model(request, model) if "model" in request.body else request
        return changed._replace(path=f"/openai/deployments/{model}{rest}") if deployment else changed


class _GeneratingDialect(_DeployedDialect, OpenAiDialect):
    """An Azure API that generates text."""

    sets_tier = False  # A deployment has its own, and dated versions refuse a field that they don't know.


class AzureChat(_GeneratingDialect, Chat):
    """Chat Completions on Azure."""

    name = "azure-chat"
    path = "/openai/v1/chat/completions"
    fields = Chat.fields | {"user_security_context"}

    def bound(self, request: ApiRequest, terms: RouteTerms) -> CostBounds:
        """Bound a request as OpenAI's is, but without the fields that an old api-version would refuse."""
        version = parse_qs(request.query).get("api-version", [""])[0]
        is_old_date = "2" < version < _NEWER_FIELDS_SINCE  # The others are later dates, or words such as "preview".
        if not is_old_date:
            return super().bound(request, terms)
        bounded = super().bound(request, terms._replace(cap_field="max_tokens"))
        return bounded._replace(changes={name: to for name, to in bounded.changes.items() if name != "stream_options"})


class AzureResponses(_GeneratingDialect, Responses):
    """The Responses API on Azure."""

    name = "azure-responses"
    path = "/openai/v1/responses"
    has_dated_path = False


class AzureEmbeddings(_DeployedDialect, Embeddings):
    """Embeddings on Azure."""

    name = "azure-embeddings"
    path = "/openai/v1/embeddings"


class AzureChatMock(ChatMock):
    """Writes the scripted model's replies in Azure's Chat Completions."""

    dialect = AzureChat()


class AzureResponsesMock(ResponsesMock):
    """Writes the scripted model's replies in Azure's Responses API."""

    dialect = AzureResponses()


class AzureEmbeddingsMock(EmbeddingsMock):
    """Writes the scripted model's embeddings in Azure's API."""

    dialect = AzureEmbeddings()


AZURE_MOCKS = (AzureChatMock(), AzureResponsesMock(), AzureEmbeddingsMock())
AZURE_DIALECTS = tuple(mock.dialect for mock in AZURE_MOCKS)
