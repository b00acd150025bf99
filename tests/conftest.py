from experiments import startup

DEVICE = startup.start(deterministic=True)
