from herdsight.cli.main import quiet_idle_threads

quiet_idle_threads()
