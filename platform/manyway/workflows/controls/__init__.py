"""Control runs that tell what a direction gains from other languages, and why."""
