version: v1alpha1
for: {type: deployments.apps, when: "object.metadata.name == 'web'"}
owns:
- {type: configmaps, generationChanged: true, matchEveryOwner: true, when: "true"}
watches:
- {type: configmaps, maps: "target.metadata.name == object.data.app", when: "has(object.data)"}
