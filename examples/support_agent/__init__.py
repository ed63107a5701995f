"""A support agent whose answers follow the ticket and the knowledge base as they change."""
