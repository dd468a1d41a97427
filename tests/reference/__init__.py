"""The protocols and models in plain, slow Python, straight from docs/. No code is shared with streamjob."""
