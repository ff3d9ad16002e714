"""How another Python process becomes the `udf-python` command."""

# It imports from the environment, never from whatever folder it was started in, as `-m` would. This
# package comes last, so that it is found even where a script's %env replaces PYTHONPATH.
_CODE = (
    "import sys; sys.path = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "from udf_python.__main__ import main; sys.exit(main())"
)
ARGUMENTS = ["-c", _CODE, __file__.rsplit("/", 2)[0]]
