// Linked into the release's static binaries.
//
// A static glibc still loads the modules that /etc/nsswitch.conf names, such as mdns or systemd. Those belong to the
// machine's own glibc, and can crash another version. So only the sources that are built in are asked.

#include <nss.h>

__attribute__((constructor)) static void use_built_in_sources(void) {
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
}
