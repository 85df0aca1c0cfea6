package render

import (
	"github.com/resgen/resgen/generator/deploy"
)

var deployOwners = map[deploy.Owner]Owner{deploy.Resgen: Resgen, deploy.User: UserIfAbsent, deploy.Shared: SharedLines}

func (r *renderer) writeDeployment() {
	project := deploy.Project{Spec: r.spec, Header: Header, VersionVariable: r.versionVariable()}
	for _, p := range r.parts {
		if p.roleName != "" && !p.Section.Single {
			project.Background = append(project.Background, p.roleName)
		}
	}
	files, err := deploy.Files(project)
	r.errs = append(r.errs, err)
	for _, f := range files {
		r.files = append(r.files, File{Path: f.Path, Data: f.Data, Owner: deployOwners[f.Owner]})
	}
}
