"""The site: routes and pages over the rules in `grader.contest`. No rule lives here."""
