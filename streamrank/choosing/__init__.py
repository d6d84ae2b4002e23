"""Which method and prior suit some votes: rankings side by side, and a trial on later votes."""
