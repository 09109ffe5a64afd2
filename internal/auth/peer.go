package auth

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// OwnConnection reports whether the client of a loopback connection is a
// process of this user. It asks the kernel's table of sockets.
func OwnConnection(client, server netip.AddrPort) bool {
	// An IPv6 socket can reach an IPv4 address, and is then listed with mapped addresses.
	mapped := func(a netip.AddrPort) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr().As16()), a.Port())
	}
	plain := func(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
	return ownSocket("/proc/net/tcp", plain(client), plain(server)) || ownSocket("/proc/net/tcp6", mapped(client), mapped(server))
}

func ownSocket(path string, client, server netip.AddrPort) bool {
	table, err := os.Open(path)
	if err != nil {
		return false
	}
	defer table.Close()
	const established = "01"
	local, remote := kernelAddress(client), kernelAddress(server)
	for lines := bufio.NewScanner(table); lines.Scan(); {
		if f := strings.Fields(lines.Text()); len(f) > 7 && f[1] == local && f[2] == remote && f[3] == established {
			return f[7] == strconv.Itoa(os.Getuid())
		}
	}
	return false
}

// kernelAddress prints an address as 32-bit words in the machine's byte order.
func kernelAddress(a netip.AddrPort) (s string) {
	for raw := a.Addr().AsSlice(); len(raw) > 0; raw = raw[4:] {
		s += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(raw))
	}
	return fmt.Sprintf("%s:%04X", s, a.Port())
}
