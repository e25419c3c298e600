"""Infrastructure that every app may import: configuration, queues, storage, streaming, logging and hashing."""
