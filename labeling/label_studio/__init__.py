"""The Label Studio integration. `sync.sync_project` is the entry point.

The web process must not load the SDK, so it may import only `accounts` and `signed_urls`.
"""
