// What a browser is shown when the server refuses it.

document.body.append(masthead(""), el("main.stack", el("p", DATA.why), DATA.token_helps && tokenForm(() => location.replace(location.pathname))));
document.querySelector("input")?.focus();
