"""Maps each format onto the one problem model. NAME/ describes and runs nothing; NAME/referee/ runs the code."""
