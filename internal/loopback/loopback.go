// Package loopback tells which URLs stay on this machine, and so need no TLS.
package loopback

import (
	"net"
	"net/url"
)

// Is reports whether a URL names this machine. It looks up no name.
func Is(address *url.URL) bool {
	host := address.Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// OrHTTPS reports whether a URL uses HTTPS, or else HTTP on this machine.
func OrHTTPS(address *url.URL) bool {
	return address.Scheme == "https" || (address.Scheme == "http" && Is(address))
}
