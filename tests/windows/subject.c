/* A program to be watched. Its arguments are steps, which it takes in order. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

static LONG WINAPI filter(EXCEPTION_POINTERS *what) {
    printf("filter %lx\n", what->ExceptionRecord->ExceptionCode);
    ExitProcess(42);
}

static BOOL WINAPI on_key(DWORD key) {
    printf("key %lu\n", key);
    ExitProcess(5);
}

int main(int count, char **words) {
    HMODULE library = 0;
    setvbuf(stdout, 0, _IONBF, 0);
    setvbuf(stderr, 0, _IONBF, 0);
#define STEP(name) else if (!strcmp(words[at], name))
    for (int at = 1; at < count; at++) {
        if (0) continue;
        STEP("load") library = LoadLibraryExA(words[++at], 0, LOAD_WITH_ALTERED_SEARCH_PATH);
        STEP("load-plainly") library = LoadLibraryA(words[++at]);
        STEP("free") FreeLibrary(library);
        STEP("call") ((void (*)(void))GetProcAddress(library, words[++at]))();
        STEP("exit") ExitProcess(strtoul(words[++at], 0, 0));
        STEP("raise") RaiseException(strtoul(words[++at], 0, 0), 0, 0, 0);
        STEP("say") puts(words[++at]);
        STEP("warn") fprintf(stderr, "%s\n", words[++at]);
        STEP("echo") for (int letter; (letter = getchar()) != EOF;) putchar(letter);
        STEP("arguments") while (++at < count) printf("[%s]\n", words[at]);
        STEP("tell-debugger") OutputDebugStringA(words[++at]);
        STEP("filter") SetUnhandledExceptionFilter(filter);
        STEP("break") DebugBreak();
        STEP("break-if-debugged") { if (IsDebuggerPresent()) DebugBreak(); }
        STEP("name-thread") { if (IsDebuggerPresent()) RaiseException(0x406D1388, 0, 0, 0); }
        STEP("close-nothing") CloseHandle((HANDLE)0x7654);
        STEP("debugged") printf("debugged %d\n", IsDebuggerPresent());
        STEP("console") { DWORD mode; printf("console %d\n", GetConsoleMode(GetStdHandle(STD_OUTPUT_HANDLE), &mode)); }
        STEP("press") { SetConsoleCtrlHandler(on_key, TRUE); GenerateConsoleCtrlEvent(atoi(words[++at]), 0); Sleep(60000); }
        STEP("touch") fclose(fopen(words[++at], "w"));
        STEP("await") { for (at++; GetFileAttributesA(words[at]) == INVALID_FILE_ATTRIBUTES;) Sleep(20); }
        STEP("flood") for (;;) { if (puts("more") < 0) return 32; }
        else return 99;
    }
    return 0;
}
