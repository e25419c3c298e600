"""Downloads that are generated while they are sent."""

from collections.abc import Iterable, Iterator

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from zipstream import ZipStream


def create_download_response(chunks: Iterator[bytes], media_type: str, file_name: str) -> StreamingHttpResponse:
    """Stream `chunks` as an attachment. An exception aborts the response, which clients detect."""
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=file_name)}
    return StreamingHttpResponse(chunks, media_type, headers=headers)


def stream_zip(members: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    """Yield an uncompressed zip of (name, content) pairs, with one member in memory at a time."""
    archive = ZipStream()
    for name, content in members:
        archive.add(content, name)
        yield b"".join(archive.all_files())  # one chunk, since each costs a thread switch
    yield b"".join(archive.finalize())
