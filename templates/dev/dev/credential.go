//resgen:optional

package dev

// WithCredential returns the fake with its Credential set. That environment variable gets a placeholder value while the fake runs.
func (f Fake) WithCredential(variable string) Fake {
	f.Credential = variable
	return f
}
