"""What a role does with one partition."""


class Task:
    """It lives for as long as its worker keeps the partition."""

    async def apply(self, offset: int, value: bytes, committed: bool) -> None:
        """Take each record once, in order, from the first. `committed`: an earlier task has applied it."""

    async def settle(self) -> None:
        """Return once Kafka has the output of the records applied so far. Only then are they committed."""

    async def run(self) -> None:
        """Work beside `apply`, which is cancelled when the partition goes."""
