version: v1alpha1
for:
  type: consumers.gateway.example.com
  when: object.spec.controlPlane == 'cloud'
watches:
- type: consumergroups.gateway.example.com
  maps: object.metadata.name in target.spec.groups
