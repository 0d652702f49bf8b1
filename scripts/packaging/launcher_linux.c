/* Starts MODULE on the Python beside this program. It changes no variable, so children get the user's own. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **given)
{
    char *folder = realpath("/proc/self/exe", NULL), **arguments = calloc(count + 4, sizeof *arguments);

    if (folder && arguments) {
        *strrchr(folder, '/') = 0;
        if (asprintf(&arguments[0], "%s/python/python3.12", folder) > 0 &&
            asprintf(&arguments[1], "%s/app/start.py", folder) > 0) {
            arguments[2] = MODULE;
            for (int index = 1; index < count; index++)
                arguments[index + 2] = given[index];
            execv(arguments[0], arguments);
        }
    }
    fprintf(stderr, "ortdoctor cannot start its Python: %m.\nKeep this program in its folder, or link to it.\n");
    return 2;
}
