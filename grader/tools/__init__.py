"""Tools for an author or an operator: the doctor, the debugger and the admission of problems."""
