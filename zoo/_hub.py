"""Verified downloads from the Hugging Face Hub, through its client and its cache."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from huggingface_hub import HfApi, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.utils import httpx

from zoo._errors import ZooError, summary
from zoo._files import FileInfo, fault

_COMMIT = re.compile("[0-9a-f]{40}")
_TIMEOUT = 30


@contextmanager
def _requests(repo: str) -> Iterator[None]:
    """Word the client's failures."""
    try:
        yield
    except errors.HFValidationError as error:
        raise ZooError(f"hf:{repo} is not a repository. Write hf:OWNER/REPO[@REVISION].") from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if isinstance(error, errors.RevisionNotFoundError):
            advice = "It has no such revision."
        elif isinstance(error, errors.RemoteEntryNotFoundError):
            advice = f"It has no file {error.response.url.path.rpartition('/')[2]}."
        elif status in (401, 403, 404):
            advice = "Check the name. If it is private or gated, get access and set HF_TOKEN."
        else:
            advice = "Try again later."
        raise ZooError(f"The Hub answered {status} for {repo}. {advice}") from error
    except errors.OfflineModeIsEnabled as error:
        raise ZooError(f"{repo} has not been pulled, and HF_HUB_OFFLINE is set.") from error
    except (httpx.HTTPError, errors.LocalEntryNotFoundError, errors.FileMetadataError) as error:
        cause = summary(error.__cause__ or error)
        raise ZooError(f"Cannot download {repo} ({cause}). Try again when online.") from error


def list_files(repo: str, revision: str | None) -> tuple[str, list[str]]:
    """The commit that a revision names now, and its files."""
    with _requests(repo):
        info = HfApi().model_info(repo, revision=revision, timeout=_TIMEOUT)
    if not info.sha or not _COMMIT.fullmatch(info.sha):
        raise ZooError(f"The Hub named no commit for {repo}.")
    return info.sha, [sibling.rfilename for sibling in info.siblings or ()]


def _git_blob_id(path: Path) -> str:
    header = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest()


def _download(repo: str, commit: str, name: str, info: FileInfo) -> Path:
    """Download one file, and return the root of the cached snapshot that holds it."""
    blob_id = None
    if not info.sha256:
        # The Hub's tag of a large file is its SHA-256; of a small one, its Git object id.
        reported = get_hf_file_metadata(hf_hub_url(repo, name, revision=commit))
        tag = reported.etag or ""
        if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", tag):
            raise ZooError(f"The Hub reports no hash for {name} of {repo}, so it is unverifiable.")
        blob_id, sha256 = (tag, None) if len(tag) == 40 else (None, tag)
        info = FileInfo(info.size or reported.size, sha256)
    for again in (False, True):
        path = Path(hf_hub_download(repo, name, revision=commit, force_download=again))
        root = path.parents[len(PurePosixPath(name).parts) - 1]
        problem = fault(root, {name: info})
        if not problem and blob_id and _git_blob_id(path) != blob_id:
            problem = f"{name} fails its hash check"
        if not problem:
            return root
    raise ZooError(f"After two downloads from {repo}, {problem}. Nothing was pulled.")


def download(repo: str, revision: str | None, files: Mapping[str, FileInfo]) -> Path:
    """The snapshot folder with these files, all from one commit."""
    commit = revision if revision and _COMMIT.fullmatch(revision) else list_files(repo, revision)[0]
    with _requests(repo):
        roots = [_download(repo, commit, name, info) for name, info in files.items()]
    return roots[0]
