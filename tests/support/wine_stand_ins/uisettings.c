/* WinRT's UISettings, which Qt asks for the theme's colours: black on white, with a blue accent. */
#include <windows.h>

static HRESULT unused(void) { return E_NOTIMPL; }
static ULONG count(void) { return 1; }
static HRESULT query(void *self, const GUID *wanted, void **found) { return *found = self, S_OK; }
static HRESULT colour(void *self, int kind, DWORD *argb) {
    *argb = kind == 0 ? 0xffffffff : kind == 1 ? 0x000000ff : 0xd77800ff;
    return S_OK;
}
static void *settings_table[] = {query, count, count, unused, unused, unused, colour, unused, unused};
static void *settings = settings_table;

static HRESULT activate(void *self, void **made) { return *made = &settings, S_OK; }
static void *factory_table[] = {query, count, count, unused, unused, unused, activate};
static void *factory = factory_table;

__declspec(dllexport) HRESULT DllGetActivationFactory(void *name, void **found) { return *found = &factory, S_OK; }
