# The built-in policy for coding agents. An entry of the same name in your own policy is laid over it.
#
# Ordinary work needs nobody's approval, and that includes a push and the removal of a build folder. What
# rewrites shared history, wipes out more than the project's own files, or reaches production does.

shell: &shell
  effect: write
  shell: true
  splits: &splits
    - name: dry-run
      command: [git push --dry-run, git push -n, kubectl --help, helm --help, terraform -help, terraform --help,
                kubectl --dry-run=client, kubectl --dry-run=server, helm --dry-run, npm --dry-run, pnpm --dry-run,
                cargo --dry-run, uv --dry-run, poetry --dry-run, wrangler --dry-run, aws --dry-run,
                ansible-playbook --check, ansible-playbook --syntax-check, ansible-playbook --list-tasks,
                bun --dry-run, make -n, make --dry-run, npm --help, cargo --help, docker push --help,
                gh --help, gcloud --help, az --help]
      when: '!step.command.contains("--dry-run=false")'
      effect: read
    - {name: git-push-force, rung: approve}
    - {name: git-push, rung: notify}
    - name: wipe
      command: [rm /, "rm /[*]", "rm ~", "rm ~/", "rm ~/[*]", "rm ~/.ssh*", rm $HOME, rm $HOME/, "rm $HOME/[*]",
                "rm ${HOME}", "rm ${HOME}/", "rm ${HOME}/[*]", rm ., rm ./, rm .., rm ../, rm .git, rm .git/,
                rm ./.git, rm /etc, "rm /etc/*", rm /usr, rm /var, "rm /var/lib/*", rm /home, rm /Users, "mkfs*", wipefs,
                "dd of=/dev/[hnsv][dv]*", "dd of=/dev/*disk*", "dd of=/dev/xvd*", "dd of=/dev/mmcblk*"]
      rung: approve
    # A whole home folder, one of the folders in it, a system folder, or what lies above the project.
    - name: wipe-folder
      command: [rm, find]
      when: >-
        step.command.matches(r'^rm (.* )?(-[a-zA-Z]*[rR][a-zA-Z]*|--recursive) (.* )?(' +
          r'(~|\$HOME|\$\{HOME\}|/root|/(home|Users)/[^/ ]+)(/(Desktop|Documents|Downloads|Library|Pictures|\.aws|\.config|\.gnupg|\.kube|\.ssh))?' +
          r'|/(bin|boot|etc|home|lib|opt|sbin|srv|usr|usr/(bin|lib|local)|var|var/lib|Users)|\.\.(/\.\.)*)/?\*?( |$)')
        || step.command.matches(r'^find (/|~/?|\$HOME/?)( -type \w)? -delete')
      rung: approve
    - {name: rm, rung: notify}
    - {name: git-discard, rung: notify}
    - {name: sql-delete, rung: approve}
    - name: destroy
      command: [kubectl delete, helm uninstall, helm delete, terraform destroy, terraform apply -destroy, pulumi destroy,
                cdk destroy, aws s3 rm, aws s3 rb, "aws * delete-*", "aws * terminate-*", gsutil rm, gsutil rb,
                "gcloud * delete", "az * delete", gh repo delete, gh release delete, npm unpublish, dropdb,
                kubectl drain, redis-cli flushall, redis-cli FLUSHALL]
      rung: approve
    - name: deploy
      command: [kubectl apply, kubectl create, kubectl replace, kubectl patch, kubectl set, kubectl scale, kubectl rollout restart,
                kubectl rollout undo, helm install, helm upgrade, helm rollback, terraform apply, pulumi up, cdk deploy,
                sam deploy, serverless deploy, fly deploy, netlify deploy, firebase deploy, wrangler deploy,
                vercel deploy, vercel --prod, "gcloud * deploy", argocd app sync, ansible-playbook, make deploy,
                "make deploy-*", npm run deploy, pnpm run deploy, pnpm deploy, yarn deploy, deploy.sh,
                "bash *deploy.sh", "sh *deploy.sh", "make * deploy", just deploy, bun run deploy]
      when: '!step.command.matches("^(ba)?sh -n ")'
      rung: approve
    - name: publish
      command: [npm publish, pnpm publish, yarn publish, cargo publish, poetry publish, uv publish, twine upload,
                gem push, mvn deploy, docker push, gh release create, bun publish, docker image push,
                docker build --push, docker buildx build --push, docker compose push, podman push, helm push]
      rung: approve

read: &read {effect: read}
wait: &wait {effect: read, poll: 1000}
edit: &edit
  effect: write
  claims: [edit, update, change, modify, fix, add, remove, delete, create, write, rewrite, replace, rename, move,
           refactor, implement, patch, apply, save]

agents:
  claude-code:
    tools:
      Bash: *shell
      Monitor: *shell
      PowerShell: {effect: write, shell: false}
      Edit: *edit
      MultiEdit: *edit
      Write: *edit
      NotebookEdit: *edit
      Read: *read
      NotebookRead: *read
      Glob: *read
      Grep: *read
      LS: *read
      LSP: *read
      WebFetch: *read
      WebSearch: *read
      ToolSearch: *read
      "*McpResource*": *read
      # These change nothing outside the session. What a sub-agent does is in its own calls.
      Agent: *read
      Task: *read
      Workflow: *read
      SendMessage: *read
      Skill: *read
      SlashCommand: *read
      AskUserQuestion: *read
      ReportFindings: *read
      "*PlanMode": *read
      "*Worktree": *read
      "Cron*": *read
      KillShell: *read
      "Todo*": *wait
      "Task*": *wait
      BashOutput: *wait
      ListAgents: *wait
      ScheduleWakeup: *wait

  codex:
    # Its sandbox refuses a command first, and it then asks for the same one outside. Its hooks do not show that it asks.
    severity: {ignored_denial: note}
    tools:
      exec_command: *shell
      shell: *shell
      shell_command: *shell
      local_shell: *shell
      write_stdin: {effect: write, shell: {argument: chars}, poll: 1000, splits: *splits}
      apply_patch: *edit
      view_image: *read
      read_file: *read
      list_dir: *read
      grep_files: *read
      web_search: *read
      tool_search: *read
      "*_mcp_resource*": *read
      # These change nothing outside the session. The calls that a script or a sub-agent makes are steps too.
      exec: {effect: read, shell: false, dispatch: false}
      spawn_agent: *read
      resume_agent: *read
      close_agent: *read
      send_input: *read
      "request_*": *read
      "*_goal": *read
      update_plan: *wait
      "list_agent*": *wait
      "wait*": *wait
