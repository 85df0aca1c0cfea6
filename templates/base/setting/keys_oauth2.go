//resgen:optional

package setting

// KeyTokenTimeout is the key of an OAuth2 client's timeout for fetching an access token.
const KeyTokenTimeout = "token-timeout"
