"""Where values come from. `kinds` describes each kind of source, and `loading` gives its value."""
