"""An agent on the controller meets a high-CPU alert, and rolls back because of what it reads."""
