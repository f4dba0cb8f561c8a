"""The site: routes and pages over the rules in `grader.contest.rules`. No rule lives here."""
