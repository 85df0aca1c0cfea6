// Package clientauth turns a dependency's credentials into the header that carries them.
package clientauth

// Scheme is a way to present credentials. The zero value presents none.
type Scheme string

// Credentials are for one URL of a dependency, and are never sent to another URL, such as its fallback endpoint.
type Credentials struct {
	Token    string `env:"TOKEN"`
	Username string `env:"USERNAME"`
	Password string `env:"PASSWORD"`
}
