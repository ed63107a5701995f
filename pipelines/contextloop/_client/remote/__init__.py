"""The transport that talks to a gateway, with nothing but the standard library's HTTP client."""
