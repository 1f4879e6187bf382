from tests.wire.samples import event
from tests.wire.samples.openai import ChatSample, EmbeddingsSample, ResponsesSample

VERSION = "api-version=2025-04-01-preview"
SAFE = {"hate": {"filtered": False, "severity": "safe"}}


class AzureSample:
    key_header = "api-key"
    has_own_reader = False

    def error(self, status, message):
        return {"error": {"code": str(status), "message": message}}


class AzureChatSample(AzureSample, ChatSample):
    api = "azure-chat"
    unbounded = (*ChatSample.unbounded, ({"data_sources": [{"type": "azure_search"}]}, "data_sources"))

    def path(self, model, stream):
        return f"/openai/deployments/{model}/chat/completions?{VERSION}"

    def events(self, model, usage):
        """The filter's findings come in chunks of their own: before the first delta, and after the last."""
        blank, usual = {"id": "", "object": "", "created": 0, "model": ""}, super().events(model, usage)
        first = {**blank, "choices": [], "prompt_filter_results": [{"prompt_index": 0, "content_filter_results": SAFE}]}
        late = {**blank, "choices": [{"index": 0, "finish_reason": None, "content_filter_results": SAFE}]}
        return [event(first), *usual[:3], event(late), *usual[3:]]


class AzureResponsesSample(AzureSample, ResponsesSample):
    api = "azure-responses"

    def path(self, model, stream):
        return "/openai/v1/responses" if stream else f"/openai/responses?{VERSION}"


class AzureEmbeddingsSample(AzureSample, EmbeddingsSample):
    api = "azure-embeddings"

    def path(self, model, stream):
        return f"/openai/deployments/{model}/embeddings?{VERSION}"


SAMPLES = [AzureChatSample(), AzureResponsesSample(), AzureEmbeddingsSample()]
