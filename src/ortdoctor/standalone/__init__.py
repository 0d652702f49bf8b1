"""Code that runs in helper processes and in other people's programs.

It has to work under the Python being examined, so it uses only the standard library of Python 3.7, imports its
siblings relatively, and imports nothing else from ortdoctor.
"""
