package prompts

import (
	"fmt"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// listedChoice is an optional client setting that should be easy to find, though many users leave it unset. It is an option on the
// screen for adding components, so it adds no question. A command that doesn't show that screen asks for it directly.
type listedChoice struct {
	key string
	// label is a format string. Its argument is the client's name if the setting applies to one client, and the field
	// several otherwise.
	label, several string
}

var listedChoices = []listedChoice{
	{setting.KeyAuth, "how to authenticate to %s: OAuth2, token or password", "a client"},
	{setting.KeyDriver, "use %s through sqlc, GORM or sqlx", "a store"},
}

// isAskedWithoutList reports whether q is a listedChoice of a new client, and there is no screen for adding components to
// show it. A new client's idempotency counts too, even if a flag gave the client's kind, since that question is how the
// user selects an OpenAPI document.
func (iv *interview) isAskedWithoutList(q spec.Question) bool {
	isListed := slices.ContainsFunc(listedChoices, func(choice listedChoice) bool { return choice.key == q.Setting.Key })
	return !iv.AskComponents && q.Component.Section == catalog.Clients && q.Component.At.File == "" &&
		(isListed || q.Setting.Key == setting.KeyIdempotency) && iv.isUndecided(q)
}

func (iv *interview) isUndecided(q spec.Question) bool {
	return q.Setting != nil && !answered(q) && !iv.declined[stepOf(q)]
}

// listedOptions returns an option for each listedChoice that is still undecided for some client.
func (iv *interview) listedOptions() (options []option) {
	for _, choice := range listedChoices {
		which := &screen{heading: "Components", title: "Which one needs " + choice.key + "?"}
		for _, c := range iv.spec.In(catalog.Clients) {
			if q := question(c, choice.key); iv.isUndecided(q) {
				which.options = append(which.options, option{key: c.Name, label: label(c), choose: iv.followUp(q)})
			}
		}
		if len(which.options) == 1 {
			only := which.options[0]
			options = append(options, option{key: choice.key, label: fmt.Sprintf(choice.label, only.key), choose: only.choose})
		} else if len(which.options) > 1 {
			options = append(options, option{key: choice.key, label: fmt.Sprintf(choice.label, choice.several), choose: func() error {
				return iv.present(which)
			}})
		}
	}
	return options
}

// labelWithChoices returns a component's line on the screen for adding components.
func labelWithChoices(c *spec.Component) string {
	text := label(c)
	for _, choice := range listedChoices {
		if value, given := c.Given(choice.key); given {
			text += ", " + choice.key + " " + value.Text
		}
	}
	return text
}
