package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
)

// Access says who may fetch profiles. The zero value admits our own user and root, on loopback.
type Access struct {
	// Public admits other users, and allows an address that other machines can reach.
	Public bool
	// Token, if set, must come with every request as a bearer token.
	Token string
}

// ReadToken reads a bearer token from a file.
func ReadToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read the token: %w", err)
	}
	words := strings.Fields(strings.TrimPrefix(string(content), "\ufeff"))
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold the token and nothing else, as one word", path)
	}
	return words[0], nil
}

// Listen opens a TCP address, unless it is wider than the access allows.
func (a Access) Listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen on %q: %w; give HOST:PORT, such as 127.0.0.1:6060", address, err)
	}
	if !a.Public && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("other machines could reach %s; listen on 127.0.0.1:%d, or add --public and --token-file", address, resolved.Port)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return listener, nil
}

// guard answers the requests that are not admitted, and passes the rest on.
func (a Access) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := a.checkClient(r); err != nil {
			refuse(w, http.StatusForbidden, err)
		} else if !a.hasToken(r) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="jitlens"`)
			refuse(w, http.StatusUnauthorized, errors.New("send the token from --token-file as Authorization: Bearer TOKEN"))
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (a Access) checkClient(r *http.Request) error {
	local := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort()
	// A web page can make a browser ask, and under a name of its own could read the answer. It
	// cannot add the token.
	if a.Token == "" {
		if local.Addr().Unmap().IsLoopback() && !isLocalName(r.Host) {
			return errors.New("the Host header must be localhost or a loopback address; for another name, use --token-file")
		}
		if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
			return errors.New("requests from other web pages are refused")
		}
	}
	if a.Public {
		return nil
	}
	remote, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return err
	}
	uid, err := socketOwner(remote, local)
	if err != nil {
		return fmt.Errorf("cannot tell which user is asking: %w; use --public with --token-file", err)
	}
	if uid != 0 && uid != os.Geteuid() {
		return errors.New("only root and the user who runs jitlens serve may ask; to admit others, add --public and --token-file")
	}
	return nil
}

func isLocalName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	// go tool pprof :6060 sends no name.
	return name == "" || strings.EqualFold(name, "localhost") || err == nil && (address.IsLoopback() || address.IsUnspecified())
}

func (a Access) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(a.Token))
	return a.Token == "" || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
