import textwrap

import pytest

import forreal


@pytest.fixture
def write_file(tmp_path):
    """Write indented text or bytes to a file, and return its path."""

    def write_content(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if is_text else content)
        return path

    return write_content


@pytest.fixture
def read_rows(write_file):
    """Read `content` as a log, and return one column as a list, or several as a list of tuples."""

    def read_content(content, *columns, **options):
        frame = forreal.read(write_file(content), **options).to_frame()
        return frame[columns[0]].to_list() if len(columns) == 1 else frame.select(columns).rows()

    return read_content


@pytest.fixture
def inspect_text(write_file):
    """Read `content` as a log, and return what `inspect --json` would print."""
    return lambda content, **options: forreal.inspect(write_file(content), **options).to_dict()


@pytest.fixture
def get_read_error(write_file):
    """Read `content`, expecting an `InputError`, and return its one-line message."""

    def read_invalid_content(content, **options):
        path = write_file(content)
        with pytest.raises(forreal.InputError) as error_info:
            forreal.read(path, **options)
        message = str(error_info.value)
        assert "\n" not in message
        assert "--" not in message.replace(str(path), ""), "a Python error must not name a flag"
        return message

    return read_invalid_content
