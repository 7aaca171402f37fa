"""The runner makes plans for the engine, follows what each case uses, and makes records."""
