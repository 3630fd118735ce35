"""Search engines' site tables and other tables with a fixed layout: one small reader each."""
