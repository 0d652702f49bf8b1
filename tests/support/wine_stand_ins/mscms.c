/* Wine aborts in WcsCreateIccProfile. Qt copes with a screen that has no colour profile. */
#define NOTHING(name) __declspec(dllexport) void *name(void) { return 0; }

NOTHING(WcsCreateIccProfile)
NOTHING(OpenColorProfileW)
NOTHING(CloseColorProfile)
NOTHING(GetColorProfileFromHandle)
