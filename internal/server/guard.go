package server

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"portico/internal/api"
	"portico/internal/problem"
)

// guard refuses requests that another site made a browser send. Any port may
// stand in Host, since a tunnel can change it.
func guard(next http.Handler, own netip.Addr) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")

		// These leave a port that is not a number in the host, which then matches nothing.
		asked := url.URL{Host: r.Host}
		host, port := asked.Hostname(), cmp.Or(asked.Port(), "80")
		named := strings.EqualFold(host, "localhost")
		switch address, _ := netip.ParseAddr(host); {
		case !named && !address.IsLoopback():
			// A name that an attacker controls can be made to resolve to loopback.
			api.WriteProblem(w, problem.New(problem.Forbidden, "bad_host", "Portico does not answer to the name %q.", host).Then("Use the address 127.0.0.1."))
		case origins.Check(r) != nil:
			api.WriteProblem(w, problem.New(problem.Forbidden, "cross_origin", "The request came from another site.").Then("Use Portico's own pages."))
		case named && !strings.HasPrefix(r.URL.Path, api.Prefix+"/"):
			// Pages have one origin, so that "localhost" is free for content that is not trusted.
			//nolint:gosec // the host is this server's own, and the port is digits
			http.Redirect(w, r, "http://"+net.JoinHostPort(own.String(), port)+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
