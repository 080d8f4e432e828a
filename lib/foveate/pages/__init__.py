"""The live page, the report and the review: three views made of one set of parts."""
