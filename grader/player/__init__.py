"""Untrusted: everything here runs in the sandbox, beside the submission, which may rewrite any of it."""
