import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from tempfile import SpooledTemporaryFile
from typing import Any

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from storages.backends.s3 import S3Storage
from storages.utils import ReadBytesWrapper

MAX_IN_MEMORY_BYTES = 2**23


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Convert boto3's exceptions to those of a local file system."""
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        if getattr(error, "response", None) and error.response["Error"]["Code"] == "NoSuchKey":
            raise FileNotFoundError(str(error)) from error
        raise OSError(f"S3: {error}") from error


class S3FileStorage(S3Storage):
    """S3 storage that raises OSError like local storage, and uses one client for all threads instead of one each."""

    def get_default_settings(self) -> dict[str, Any]:
        """Use short timeouts, so that a phone is told to retry instead of waiting for minutes."""
        client_config = Config(
            connect_timeout=5, read_timeout=20, retries={"total_max_attempts": 2}, signature_version="s3v4"
        )
        return super().get_default_settings() | {"client_config": client_config}

    @cached_property
    def client(self) -> Any:
        return self.connection.meta.client

    def _open(self, name: str, mode: str = "rb") -> File:
        buffer = SpooledTemporaryFile(MAX_IN_MEMORY_BYTES)  # noqa: SIM115 - the caller closes it
        with _translate_errors():
            body = self.client.get_object(Bucket=self.bucket_name, Key=self._normalize_name(name))["Body"]
            shutil.copyfileobj(body, buffer)
        buffer.seek(0)
        return File(buffer, name)

    def read_range(self, name: str, offsets: range) -> bytes:
        byte_range = f"bytes={offsets[0]}-{offsets[-1]}"
        with _translate_errors():
            response = self.client.get_object(Bucket=self.bucket_name, Key=self._normalize_name(name), Range=byte_range)
            return response["Body"].read()

    def _save(self, name: str, content: File) -> str:
        content.seek(0)
        with _translate_errors():
            self.client.upload_fileobj(
                ReadBytesWrapper(content),
                self.bucket_name,
                self._normalize_name(name),
                Config=TransferConfig(use_threads=False),
            )
        return name

    def delete(self, name: str) -> None:
        with _translate_errors():
            self.client.delete_object(Bucket=self.bucket_name, Key=self._normalize_name(name))

    def listdir(self, name: str) -> Any:
        with _translate_errors():
            return super().listdir(name)
