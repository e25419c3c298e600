"""Stores immutable originals, and derives upright images without metadata for members who cannot view originals."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from mimetypes import guess_type
from uuid import UUID

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.http import Http404, HttpResponse

from backend.core import storage
from backend.core.statements import execute_prepared
from backend.core.storage_owners import is_storage_shared
from backend.kinds import KINDS
from backend.kinds.base import Renderer
from backend.observations.models import Observation, ObservationFile
from ml.contract import Json, StoredFile
from ml.io.images import render_upright_jpeg

UPRIGHT_SUFFIX = ".upright.jpg"
THUMBNAIL_SUFFIX = ".thumbnail.jpg"
REFERENCE_SUFFIX = ".reference.jpg"
UPRIGHT_PX = 2048
THUMBNAIL_PX = 216
REFERENCE_PX = 360
ROOT_DIRECTORY = "observations"
MAX_CONCURRENT_WRITES = 8


def get_directory(uuid: UUID) -> str:
    return f"{ROOT_DIRECTORY}/{uuid.hex[-2:]}/{uuid}"


def store_originals(contents: Sequence[tuple[ObservationFile, File]]) -> None:
    """Store each content at the path of its file's row. Call this in the transaction that inserts the rows."""
    if len(contents) == 1:
        _lock_directories([contents[0][0].observation.uuid])
        _store_original(contents[0])
        return
    with store_originals_in_background(contents):
        pass


@contextmanager
def store_originals_in_background(contents: Sequence[tuple[ObservationFile, File]]) -> Iterator[None]:
    """Do what `store_originals` does while the block runs. Its end waits for the writes, and raises their error."""
    _lock_directories({file.observation.uuid for file, _ in contents})
    with ThreadPoolExecutor(MAX_CONCURRENT_WRITES) as executor:  # each write waits for the disk or the network
        results = executor.map(_store_original, contents)
        yield
        list(results)


def _store_original(file_and_content: tuple[ObservationFile, File]) -> None:
    file, content = file_and_content
    content.seek(0)
    default_storage.save(file.path, content)


@transaction.atomic
def delete_unreferenced_files(uuid: UUID) -> None:
    """Delete the files in this observation's directory that belong to no row, once any submission of it has ended."""
    _lock_directories([uuid])
    original_paths = tuple(ObservationFile.objects.filter(observation__uuid=uuid).values_list("path", flat=True))
    for path in storage.list_files(get_directory(uuid)):
        if not path.startswith(original_paths):  # a derived file's path is its original's with a suffix
            default_storage.delete(path)


def delete_orphaned_directories() -> None:
    """Delete the files of submissions that were never committed, as after a crash. No row identifies their sender."""
    if is_storage_shared():
        return
    for prefix in _list_directories(ROOT_DIRECTORY):
        uuids = set()
        for name in _list_directories(f"{ROOT_DIRECTORY}/{prefix}"):
            with suppress(ValueError):
                uuids.add(UUID(name))
        for uuid in uuids - set(Observation.objects.filter(uuid__in=uuids).values_list("uuid", flat=True)):
            delete_unreferenced_files(uuid)


def _list_directories(directory: str) -> list[str]:
    try:
        return default_storage.listdir(directory)[0]
    except FileNotFoundError:
        return []


def _lock_directories(uuids: Collection[UUID]) -> None:
    """Lock until the transaction ends, so that a cleanup never deletes a file whose row is about to be committed."""
    if not uuids:
        return
    execute_prepared(
        "SELECT pg_advisory_xact_lock(hashtextextended(directory, 0)) FROM unnest(%s::text[]) AS directory",
        [sorted(map(get_directory, uuids))],
    )


def can_render_images(observation: Observation) -> bool:
    """Return whether a worker has decoded the files. Only then is it safe to decode them in the web process."""
    return observation.is_processed and not observation.failure


def get_renderings(observation: Observation, value: Json | None) -> Mapping[str, Renderer]:
    """Return the renderers that apply to `value`, a label or a prediction, by file name."""
    kind = KINDS[observation.kind]
    if not value or not can_render_images(observation):
        return {}
    if kind.labels.get_class(value) in kind.labels.rejection_labels:
        return {}
    return kind.outputs.get_renderers(value)


def build_rendering_response(observation: Observation, source: str, name: str) -> HttpResponse:
    """Render the file `name` from the observation's "label" or "prediction", as `source` says, or raise Http404."""
    value = {"label": observation.label, "prediction": observation.prediction}.get(source)
    renderer = get_renderings(observation, value).get(name)
    if not value or not renderer:
        raise Http404
    vocabulary = observation.campaign.get_vocabulary(observation.kind)
    content = renderer(value, vocabulary, lambda: get_upright_image(observation.files.all()[0]))
    media_type, _ = guess_type(name)
    return HttpResponse(content, media_type)


def open_original(file: ObservationFile) -> StoredFile:
    return StoredFile(storage.read_bytes(file.path), file.metadata)


def get_upright_image(file: ObservationFile) -> bytes:
    """Return an upright JPEG without metadata, or raise Http404 if `file` is not an image."""
    if not file.is_image:
        raise Http404
    return _get_or_create_jpeg(file, UPRIGHT_SUFFIX, UPRIGHT_PX)


def get_thumbnail(file: ObservationFile) -> bytes:
    return _get_or_create_jpeg(file, THUMBNAIL_SUFFIX, THUMBNAIL_PX)


def get_reference_image(file: ObservationFile) -> bytes:
    return _get_or_create_jpeg(file, REFERENCE_SUFFIX, REFERENCE_PX)


def _get_or_create_jpeg(file: ObservationFile, suffix: str, size_px: int) -> bytes:
    """Return the derived JPEG that is stored beside the original. It is rendered on the first request."""
    path = file.path + suffix
    with suppress(FileNotFoundError):
        return storage.read_bytes(path)
    content = render_upright_jpeg(open_original(file), size_px)
    default_storage.save(path, ContentFile(content))
    return content
