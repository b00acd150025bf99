"""The short check before a sweep. Importing it loads no backend."""

from lifelong_vae.devices import startup


def check_briefly(jit_compile: str) -> None:
    device = startup.start(jit_compile=jit_compile)
    startup.announce(device, needs_gpu=True)
    from lifelong_vae.reproduction.checking import command

    command.check_briefly(device)
