package prompts

import (
	"fmt"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// worstCase describes the worst-case duration that a question's setting is part of, as far as it is known.
func (iv *interview) worstCase(q spec.Question) notice {
	switch group := q.Setting.Group; {
	case group == catalog.Shutdown:
		return iv.worstShutdown()
	case group == catalog.Breaker || group == catalog.Capacity && !q.Setting.Optional:
		return notice{} // these settings add no time to a call; only the optional capacity settings, such as max-wait, do
	default:
		return iv.worstAttempts(q.Component)
	}
}

func (iv *interview) worstAttempts(c *spec.Component) notice {
	numbers := c.Budget()
	if worst, whole := numbers.Redeliveries(); worst.Tries > 0 && worst.EachTry > 0 {
		return notice{text: "Worst case to a dead letter: " + describeSum(worst, whole)}
	}
	worst, whole := numbers.Call()
	if worst.EachTry == 0 {
		return notice{}
	}
	text := "Worst case of a call: " + describeSum(worst, whole)
	// Warn now. The validation rules would report this only at the question for total-timeout, when no value for it could be valid.
	request, bounded := iv.spec.Process.Budget().Numbers[setting.KeyRequestTimeout]
	if bounded && c.Text(setting.KeyBackground) != "true" && worst.Total() >= request {
		return notice{text: fmt.Sprintf("%s, but a request has only %s", text, setting.FormatDuration(request)), warning: true}
	}
	return notice{text: text}
}

func describeSum(worst budget.WorstCase, whole bool) string {
	if whole {
		return worst.String()
	}
	return worst.String() + " so far"
}

func (iv *interview) worstShutdown() notice {
	components, _ := iv.spec.BudgetInput()
	var phases []budget.Term
	var total float64
	name := func(ref budget.Ref) string { return shortName(nil, ref.Name, ref.Key) }
	budget.Check(components, name, func(sheet *budget.Sheet) { phases, total = sheet.Shutdown() })
	if len(phases) == 0 {
		return notice{}
	}
	terms := make([]string, len(phases))
	for i, phase := range phases {
		terms[i] = phase.Name + " " + phase.Amount()
	}
	return notice{text: "Shutdown: " + strings.Join(terms, " + ") + " = " + setting.FormatDuration(total)}
}
