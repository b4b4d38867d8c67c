const USER = /(:\/\/)[^\s/]*@/g;
const TOKEN = /([?&][\w-]{0,40}(?:token|sig|signature|secret|password|key)=)[^&\s]+/gi;

/** Text with the users, passwords and tokens of its URLs starred out. */
export function withoutCredentials(text: string): string {
  return text.replace(USER, "$1***@").replace(TOKEN, "$1***");
}
