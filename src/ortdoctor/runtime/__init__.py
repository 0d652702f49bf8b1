"""What an application uses at run time: activate() and Session."""
