/* Runs Python inside this process, so that the taskbar and Task Manager show ortdoctor, and Ctrl+C and the exit
 * status need no passing on. Built twice: with a console for the command line, and WINDOWED for the window. */
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

#define LONGEST 32768

static wchar_t folder[LONGEST];

static wchar_t *inside(const wchar_t *name)
{
    wchar_t *path = calloc(wcslen(folder) + wcslen(name) + 1, sizeof *path);
    return wcscat(wcscpy(path, folder), name);
}

static int cannot_start(void)
{
    const wchar_t *text = L"ortdoctor cannot load the Python that belongs beside it.\n"
                          L"If this is a zip file, extract all of it first. Otherwise install ortdoctor again.\n";
    if (WINDOWED)
        MessageBoxW(NULL, text, L"ortdoctor", MB_ICONERROR);
    else
        fputws(text, stderr);
    return 2;
}

/* After a double-click the console is ours alone, and the help text would vanish with it. */
static int opened_the_window_instead(int count)
{
    DWORD process;
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION started;

    return count == 1 && GetConsoleWindow() && GetConsoleProcessList(&process, 1) == 1 &&
           GetFileType(GetStdHandle(STD_OUTPUT_HANDLE)) == FILE_TYPE_CHAR &&
           CreateProcessW(inside(L"ortdoctor-gui.exe"), NULL, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &started);
}

int wmain(int count, wchar_t **given)
{
    GetModuleFileNameW(NULL, folder, LONGEST);
    wcsrchr(folder, L'\\')[1] = 0;
    if (!WINDOWED && opened_the_window_instead(count))
        return 0;

    DWORD search = LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_SYSTEM32;
    HMODULE python = LoadLibraryExW(inside(L"python\\python312.dll"), NULL, search);
    int (*run)(int, wchar_t **) = python ? (void *)GetProcAddress(python, "Py_Main") : NULL;
    /* For python3.dll and vcruntime140_1.dll. Unlike PATH and SetDllDirectory, this reaches no child. */
    if (!run || !AddDllDirectory(inside(L"python")))
        return cannot_start();

    wchar_t **arguments = calloc(count + 3, sizeof *arguments);
    arguments[0] = given[0];
    arguments[1] = inside(L"app\\start.py");
    arguments[2] = WINDOWED ? L"ortdoctor.gui" : L"ortdoctor.cli";
    for (int index = 1; index < count; index++)
        arguments[index + 2] = given[index];
    return run(count + 2, arguments);
}
