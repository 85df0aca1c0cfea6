package prompts

import (
	"image/color"

	"charm.land/huh/v2"
	"charm.land/lipgloss/v2"
)

const selector = "▸ "

// styles use the terminal's own palette, which suits its background without having to query it. Nothing is shown by colour alone.
type styles struct {
	heading, strong, faint, accent, done, warning, problem lipgloss.Style
}

func newStyles(noColor bool) styles {
	tinted := func(c color.Color) lipgloss.Style {
		if noColor {
			return lipgloss.NewStyle()
		}
		return lipgloss.NewStyle().Foreground(c)
	}
	return styles{
		heading: tinted(lipgloss.Cyan).Bold(true), strong: lipgloss.NewStyle().Bold(true), faint: lipgloss.NewStyle().Faint(true),
		accent: tinted(lipgloss.Cyan), done: tinted(lipgloss.Green), warning: tinted(lipgloss.Yellow), problem: tinted(lipgloss.Red),
	}
}

// Theme makes styles a huh.Theme. A list without the focus shows no cursor, so that nothing looks chosen.
func (s styles) Theme(bool) *huh.Styles {
	var t huh.Styles
	t.Focused.SelectSelector = s.heading.SetString(selector)
	t.Focused.SelectedOption = s.heading
	t.Focused.TextInput = huh.TextInputStyles{Prompt: s.heading, Placeholder: s.faint}
	t.Blurred.SelectSelector = lipgloss.NewStyle().SetString("  ")
	t.Blurred.TextInput = huh.TextInputStyles{Prompt: s.faint, Placeholder: s.faint}
	return &t
}
