/** The HTML around one of the two scripts. It holds no data. */
export function page(script: 'main' | 'answer', root: string): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Qanat</title>
<link rel="icon" href="${root}assets/icon.svg">
<link rel="stylesheet" href="${root}assets/style.css">
<script type="module" src="${root}assets/${script}.js"></script>
</head>
<body><noscript>This page needs JavaScript.</noscript></body>
</html>
`;
}
