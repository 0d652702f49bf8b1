from tests.support.windows import own_windows, windows, windows_cpu  # noqa: F401
