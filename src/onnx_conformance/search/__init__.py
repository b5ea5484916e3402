"""Finding bugs that no case was written for: generate models, judge them, shrink what fails, and sort it by cause."""
