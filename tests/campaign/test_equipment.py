"""What a cluster's worker must have, and what it sends back. Another folder stands for the other machine."""

from qualify.base.redaction import Redactor
from qualify.campaign.workers.parcels import pack
from tests.support.running import KEY


def test_a_parcel_has_no_key_and_nothing_that_a_link_points_to(tmp_path):
    (scratch := tmp_path / "trial/scratch").mkdir(parents=True)
    (scratch / ".env").write_text(f"OPENAI_API_KEY={KEY}")
    (tmp_path / "elsewhere").write_text("The worker's own.")
    (scratch / "link").symlink_to(tmp_path / "elsewhere")
    assert pack(scratch.parent, Redactor([KEY])) == {"scratch/.env": b"OPENAI_API_KEY=[redacted]"}
