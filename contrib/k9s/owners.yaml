# Copy this file into the plugins folder of k9s, such as ~/.config/k9s/plugins/.
# The names reach the shell only as arguments, so none of them can run as a command.
plugins:
  owners-diagnose:
    shortCut: Shift-Y
    description: Diagnose
    scopes: [all]
    command: sh
    background: false
    args:
    - -c
    - '"$@" 2>&1 | less -+F -R'
    - sh
    - kubectl
    - owners
    - diagnose
    - --color=always
    - --kubeconfig=$KUBECONFIG
    - --context=$CONTEXT
    - --namespace=$NAMESPACE
    - --
    - $RESOURCE_NAME.$RESOURCE_GROUP
    - $NAME
  owners-tree:
    shortCut: Shift-B
    description: Owner graph
    scopes: [all]
    command: sh
    background: false
    args:
    - -c
    - '"$@" 2>&1 | less -+F -R'
    - sh
    - kubectl
    - owners
    - tree
    - --color=always
    - --kubeconfig=$KUBECONFIG
    - --context=$CONTEXT
    - --namespace=$NAMESPACE
    - --
    - $RESOURCE_NAME.$RESOURCE_GROUP
    - $NAME
