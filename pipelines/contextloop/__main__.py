"""`contextloop` and `python -m contextloop`."""

import gc
import sys


def main() -> None:
    """A hook is a new process at each tool call, so it is offered to a gateway before click is loaded."""
    begun = None
    if sys.argv[1:2] == ["hook"]:
        # Nearly all that so short a process allocates is modules, which are never garbage.
        gc.disable()
        from contextloop._cli.hook_relay import relay

        begun = relay(sys.argv[2:])
    from contextloop._cli.main import main as commands

    commands(prog_name="contextloop", obj=begun)


if __name__ == "__main__":
    main()
